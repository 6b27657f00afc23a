"""A small shop with three placements and a sign-in. docs/browser.md says how to run it."""
