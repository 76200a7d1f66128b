"""Running tasks in this process, in one for each GPU, or on a Dask cluster."""
