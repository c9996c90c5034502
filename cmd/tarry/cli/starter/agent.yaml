description: Answers customers about their orders
instructions: |
  You are the support agent of a shop. Look an order up before you refund it,
  and never refund more than its total.

# This model plays a script, so it needs no key. For a real one, replace the
# whole section with one of these, and start "tarry dev" with its variable set:
#
#   model: {provider: anthropic, name: claude-sonnet-5-5}  # ANTHROPIC_API_KEY
#   model: {provider: openai, name: gpt-4.1-mini}          # OPENAI_API_KEY
#   model: {provider: openai-compatible, name: qwen3, base_url: "http://127.0.0.1:8080/v1"}
model:
  provider: scripted
  script:
    - when: 'refund\D*(?P<order>\d+)'
      steps:
        - call: {tool: lookup_order, input: {order: "{{order}}"}}
          on_error: "I could not look that up. {{result}}"
        - call: {tool: refund, input: {order: "{{order}}", amount: "{{result.total}}"}}
          on_error: "I have not refunded order {{order}}. {{result}}"
        - say: "I have refunded ${{result.amount}} for order {{order}}."
    - say: I can refund an order. Try "Refund order 17".

# The tools lookup_order and refund are in packages/shop/package.js.
# A service of your own is a tool too, and gets the arguments as a POST:
#
#   tools:
#     - name: track_parcel
#       description: Say where an order's parcel is
#       input_schema: {type: object, properties: {order: {type: string}}, required: [order]}
#       http: {url: "http://127.0.0.1:9000/track"}
#       read_only: true

policy:
  allow: [lookup_order]
  ask: [refund] # the turn waits for a person, even across a restart
