"""The stage runner, its cache and workers, and the command line that the experiments share."""
