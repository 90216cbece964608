"""The ground: a grid of heights, joined by triangles or standing as boxes."""
