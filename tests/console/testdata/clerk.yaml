model:
  provider: scripted
  script:
    - when: '^post (?P<text>.*)'
      steps:
        - call: {tool: post, input: {text: "{{text}}"}}
        - say: "Posted {{result.text}}"
    - when: '^send (?P<json>.*)'
      steps:
        - call: {tool: post, input: "{{json}}"}
    - when: '^ask (?P<text>.*)'
      steps:
        - call: {tool: ask_user, input: {question: "{{text}}", options: [Tea, Coffee]}}
        - say: "You chose {{result}}"
    - when: '^crowd'
      steps:
        - call: {tool: spawn_agent, input: {agent: billing, task: "Hello {{step}}"}}
          repeat: 22
        - say: All done.
tools:
  - name: post
    http: {url: "http://127.0.0.1:9000/echo"}
builtins: [ask_user]
subagents: [support, billing]
loop_guard: false
