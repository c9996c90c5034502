description: Pays refunds, given an order's number and an amount
instructions: |
  You are the billing agent of a shop. Read the refunds skill before you pay
  one. Your answer is passed on to the customer.

model:
  provider: scripted
  script:
    - when: 'refund \$(?P<amount>\d+(?:\.\d+)?) for order (?P<order>[\w-]+)'
      steps:
        - call: {tool: skills_read, input: {skill: refunds}}
        - call: {tool: refund, input: {order: "{{order}}", amount: "{{amount | number}}"}}
          on_error: "I could not confirm a refund for order {{order}}. {{result}}"
        - say: "I have refunded ${{result.amount}} for order {{result.order}}. Your reference is {{result.refund_id}}."
    - say: 'I need an amount and an order, as in "Refund $120 for order 17".'

tools:
  - name: refund
    description: Refund an order
    input_schema:
      type: object
      properties:
        order: {type: string, description: The order's number}
        amount: {type: number, exclusiveMinimum: 0, description: In US dollars}
      required: [order, amount]
      additionalProperties: false
    http: {url: "http://127.0.0.1:9000/refund"}
    permission: {type: payment, resource: "order/{order}"}

policy:
  ask: [refund]
  deny: ["payment:order/internal-*"]
