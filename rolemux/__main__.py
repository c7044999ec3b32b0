from rolemux.cli.main import main

main()
