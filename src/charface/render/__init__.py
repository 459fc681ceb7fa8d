"""Pictures of a posed head, with no Blender and no GPU."""
