"""The pass over a page's steps that decides what a reader needs. Every format shares it."""
