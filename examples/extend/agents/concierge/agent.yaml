description: Counts and repeats what it hears, which is never a card number
model: {provider: parrot}

tools:
  - name: count_words
    description: Count the words of a text
    input_schema:
      type: object
      properties:
        text: {type: string}
      required: [text]
    go: true
    read_only: true
