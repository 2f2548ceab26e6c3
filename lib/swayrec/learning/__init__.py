"""What all preference models share: their interface, the catalogue, and how profiles and influence are learned."""
