"""What several packages share and no user needs. It imports from none of them."""
