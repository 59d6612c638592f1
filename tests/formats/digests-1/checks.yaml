model: gpt-6-luna
prompt: Hello
tests:
  - name: every_check
    vars: {city: Oslo}
    assert:
      - contains: a
      - {not_contains: a, case_sensitive: true}
      - contains_any: [a, 1.10]
      - contains_all: [a, b]
      - starts_with: a
      - ends_with: a
      - {equals: a, case_sensitive: false}
      - one_of: [a, b]
      - {regex: a+, case_sensitive: false}
      - max_words: 9
      - min_words: 1
      - max_tokens: 9
      - max_length: 9
      - min_length: 1
      - lines: 1
      - max_lines: 9
      - min_lines: 1
      - {type: is_json, allow_fence: true}
      - {json_schema: {type: object}, ignore_enum_whitespace: true}
      - json_model: "graders.py:Answer"
      - {json_path: $.a, equals: 1}
      - {json_path: $.b, contains: b}
      - {tool_called: weather, arguments: {city: Oslo}}
      - finish_reason: stop
      - refuses
      - max_cost: 0.5
      - max_latency: 2
      - max_calls: 1
      - {python: "graders.py:grade", threshold: 0.7}
      - {similar: a, threshold: 0.9}
      - {llm_judge: Is it brief, model: claude-haiku-5-5}
      - {min_rating: 4, min_count: 2}
      - python_syntax: [main]
      - {snapshot: answer.txt, threshold: 0.9}
      - {python_exec: assert f() == 1, function: f, cases: [{args: [1], kwargs: {a: 1}, returns: 2}], timeout: 2}
