from bovw.cli import main

main()
