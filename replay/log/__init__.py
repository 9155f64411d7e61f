"""Tables in, batches of arrays out."""
