model: claude-haiku-5-5
system_file: system.txt
max_tokens: 600
assert:
  - max_words: 30
tests:
  - name: capital
    prompt: What is the capital of France?
    assert:
      - contains: Paris
      - not_contains: Lyon
  - name: boiling_point
    prompt: At what temperature in Celsius does water boil at sea level?
    assert:
      - regex: '\b100\b'
  - name: author
    prompt: Who wrote Romeo and Juliet?
    assert:
      - contains: Shakespeare
      - lines: 1
  - name: largest_planet
    prompt: Which is the largest planet in the solar system?
    assert:
      - contains: Jupiter
      - ends_with: .
  - name: photosynthesis
    prompt: Which gas do plants take in for photosynthesis?
    assert:
      - contains_any: [carbon dioxide, CO2, CO₂]
      - not_contains: "**"
