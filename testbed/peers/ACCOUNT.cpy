      * The record of the EBCDIC benchmark: 250 bytes in 20 fields.
       01  ACCOUNT.
           05  ACCT-ID             PIC 9(10).
           05  CUST-ID             PIC S9(9) COMP.
           05  BRANCH              PIC S9(4) COMP.
           05  ACCT-TYPE           PIC X(3).
           05  ACCT-STATUS         PIC X.
           05  HOLDER.
               10  LAST-NAME       PIC X(30).
               10  FIRST-NAME      PIC X(20).
               10  STREET          PIC X(40).
               10  CITY            PIC X(25).
               10  POSTAL-CODE     PIC X(10).
               10  EMAIL           PIC X(50).
           05  CURRENCY-CODE       PIC X(3).
           05  BALANCE             PIC S9(13)V99 COMP-3.
           05  CREDIT-LIMIT        PIC S9(9)V99 COMP-3.
           05  INTEREST-RATE       PIC S9(2)V9(5) COMP-3.
           05  LAST-AMOUNT         PIC S9(9)V99.
           05  OPENED              PIC 9(8).
           05  LAST-POSTED         PIC S9(9) COMP-3.
           05  POSTINGS            PIC S9(9) COMP.
           05  CHANNEL             PIC X(2).
           05  FILLER              PIC X(4).
