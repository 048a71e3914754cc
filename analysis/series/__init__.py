"""What stacks and mosaics share: a series of cubes goes in, and one cube comes out."""
