"""Full-screen terminal apps."""
