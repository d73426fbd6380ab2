check "a common year" 365 days_in_year 2023
check "a leap year" 366 days_in_year 2024
check "every fourth century leaps" 366 days_in_year 2000
