from linwise.cli import main

main()
