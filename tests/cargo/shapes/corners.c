int corners(int dimensions) { return 1 << dimensions; }
