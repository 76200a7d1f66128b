from emasam.cli import main

main()
