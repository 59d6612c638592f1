model: ollama/smollm2:360m
prompt_file: prompt.txt
temperature: 0
max_tokens: 200
assert:
  - type: snapshot
    threshold: 0.8
  - min_rating: 4
tests:
  - name: is_even
    vars: {signature: is_even(n), task: returns whether the integer n is even}
    assert:
      - python_syntax: [is_even]
      - python_exec: |
          assert is_even(4)
          assert is_even(0)
          assert not is_even(-3)
  - name: reverse_text
    vars: {signature: reverse_text(text), task: returns the string reversed}
    assert:
      - python_syntax: [reverse_text]
      - type: python_exec
        function: reverse_text
        cases:
          - {args: [stressed], returns: desserts}
          - {args: [""], returns: ""}
