"""Running tasks in this process or its threads, in one for each GPU, or on a Dask cluster."""
