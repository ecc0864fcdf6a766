"""A package, so that its tests share each browser and close it after the last of them."""
