description: Answers customers about their orders
instructions: |
  You are the support agent of a shop. Only billing can pay a refund: look the
  order up, then give billing its number and its total. If a refund is refused,
  say so and do not try again.

model:
  # Plays the script below, so it needs no key. docs/agents.md shows a real model.
  provider: scripted
  script:
    - when: 'refund.*order #?(?P<order>[\w-]+)'
      steps:
        - call: {tool: lookup_order, input: {order: "{{order}}"}}
          on_error: "I could not look up order {{order}}. {{result}}"
        - say: "Order {{order}} ({{result.item}}) came to ${{result.total}}. I will ask billing to refund it."
          call: {tool: spawn_agent, input: {agent: billing, task: "Refund ${{result.total}} for order {{order}}."}}
          on_error: "I could not confirm a refund for order {{order}}. {{result}}"
        - say: "{{result}}"
    - say: 'I can refund an order. Try "Refund order 17".'

tools:
  - name: lookup_order
    description: Look up an order's item, total and status
    input_schema:
      type: object
      properties:
        order: {type: string, description: The order's number}
      required: [order]
      additionalProperties: false
    http: {url: "http://127.0.0.1:9000/lookup_order"}
    read_only: true

subagents: [billing]
