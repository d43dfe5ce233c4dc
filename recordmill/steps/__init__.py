"""What happens to rows between reading and writing: a module or package for each step."""
