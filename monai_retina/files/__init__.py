"""Reading and writing what users keep on disk: manifests, images, points and tables."""
