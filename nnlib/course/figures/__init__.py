"""Drawing code for single lessons. What a figure shows is computed in the lesson and passed in."""
