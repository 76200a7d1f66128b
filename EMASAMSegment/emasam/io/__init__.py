"""Video readers, stored results and exports."""
