check "slug joins words" "hello-world" slug "Hello World"
check "slug keeps digits" "top-10" slug "Top 10"
