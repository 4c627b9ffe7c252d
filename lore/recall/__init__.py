"""Recall: context for a task, and answers to questions."""
