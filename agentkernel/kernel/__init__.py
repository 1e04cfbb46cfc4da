"""Starting, confining and talking to kernels."""
