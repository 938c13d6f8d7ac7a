"""Watches and restores what a task changes outside its variables."""
