model: ollama/smollm2:360m
system_file: system.txt
messages:
  - user: A sturdy desk that was easy to build.
  - assistant: positive
  - user: It wobbles and the paint is chipped.
  - assistant: negative
  - user: Just what I needed.
  - assistant: positive
  - user: The bulb blew after a day.
  - assistant: negative
  - user: "{{ review }}"
temperature: 0
max_tokens: 10
tests_file: reviews.csv
gate: metrics
group_by: [sentiment, department]
assert:
  - label: "{{ sentiment }}"
metrics:
  accuracy: {min: 0.7}
