check "median of three" 2 median 3 1 2
check "median of four" 2 median 4 3 2 1
