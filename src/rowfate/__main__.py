from rowfate.cli import main

main()
