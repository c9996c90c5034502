model:
  provider: paced
  price: {input: 3, output: 15, cache_read: 0.3, cache_write: 4}
