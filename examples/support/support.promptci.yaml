models: [claude-haiku-5-5, gpt-6-luna]
judge: claude-haiku-5-5
system_file: system.txt
prompt: "Order {{ order }}: {{ ticket }}"
assert:
  - python: scorers.py:cites_order
tests:
  - name: refund_window
    vars: {order: A-1042, ticket: How long do I have to return this pan?}
    assert:
      - contains: 30 days
  - name: late_return
    vars: {order: B-2210, ticket: I bought this kettle three months ago. Can I return it?}
    assert:
      - llm_judge: The answer politely declines the return and gives the time limit as the reason.
        counterexample: Of course, send it back whenever you like.
  - name: broken_item
    vars: {order: C-3307, ticket: My teapot arrived in pieces.}
    assert:
      - llm_judge: The answer offers a free replacement.
        counterexample: We do not cover damage, but you can buy another.
