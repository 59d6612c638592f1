# promptci runs the application itself, so there is no copy of its prompts here.
command: [python, app.py]
watch: ["*.py", requirements.txt]
assert:
  - max_calls: 2
tests:
  - name: return_window
    vars: {ticket: "How many days do I have to return a jacket?"}
    assert:
      - contains: 45 days
  - name: free_shipping
    vars: {ticket: "How much must I order to get free shipping?"}
    assert:
      - contains: $50
