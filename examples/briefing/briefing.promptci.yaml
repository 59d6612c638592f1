contracts:
  - {prompt_file: prompt.txt, label: TONE, type: "schema.py:Tone"}
  - {prompt_file: prompt.txt, label: METRIC, type: "schema.py:Briefing.metric"}

model: claude-haiku-5-5
prompt_file: prompt.txt
max_tokens: 300
tests:
  - name: short_night
    vars: {readings: "sleep 4 h (usually 8 h); hrv, rhr and steps as usual"}
    assert:
      - lines: 3
      - contains: "METRIC: sleep"
