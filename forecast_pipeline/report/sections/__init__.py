"""The sections of the page. Each turns the evidence into blocks, or into none if it has nothing to say."""
