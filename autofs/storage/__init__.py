"""What a run stores: ``pipeline.autofs`` and the run's folder, with the migrations from older formats."""
