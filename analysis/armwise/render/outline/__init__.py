"""The blocks that documents are made of, and the wording that several of them share."""
