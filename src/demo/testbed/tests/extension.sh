check "extension of a plain name" "txt" extension "notes.txt"
check "extension ignores dots in folders" "" extension "v1.2/Makefile"
