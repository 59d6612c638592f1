function: agent.py:answer
watch: [pages]
assert:
  - tool_count: search
    min: 1
    max: 2
  # Together, these tell a fault of the search from one of the model.
  - tool_result: search
    contains: "{{ fact }}"
  - contains: "{{ fact }}"
tests:
  - name: return_window
    vars: {question: "How many days do I have to return a kettle?", fact: 45 days}
  - name: free_shipping
    vars: {question: "When is shipping free?", fact: $50}
  - name: warranty
    vars: {question: "How long is the warranty on a toaster?", fact: 3 years}
