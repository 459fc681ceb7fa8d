"""What every part of the extension needs of Blender's data. It imports no other part."""
