"""Ways to know that data is as it was, without reading or pickling it. None of them guesses."""
