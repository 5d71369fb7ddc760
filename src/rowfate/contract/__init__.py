"""The pipeline file as frozen values. Nothing here knows an engine or a source's driver."""
