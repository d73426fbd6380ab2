check "seconds of a duration" 754 seconds 12:34
check "seconds of nothing" 0 seconds 00:00
