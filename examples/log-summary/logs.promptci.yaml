model: ollama/smollm2:360m
system_file: system.txt
prompt: "Line: {{ line }}"
temperature: 0
max_tokens: 120
tests_file: logs.csv
assert:
  - is_json
  - json_schema: summary.schema.json
  - json_path: $.level
    equals: "{{ level }}"
  - json_path: $.service
    equals: "{{ service }}"
  - not_contains_any: [probably, maybe, sorry, unfortunately]
  - max_words: 25
