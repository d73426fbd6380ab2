check "shorten keeps short text" "tea" shorten "tea" 8
check "shorten cuts long text" "marma..." shorten "marmalade" 8
