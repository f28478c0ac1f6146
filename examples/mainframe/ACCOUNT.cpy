      * A bank account, with its cards. Records are fixed, of 59 bytes.
       01  ACCOUNT.
           05  ACCT-ID              PIC 9(6).
           05  HOLDER.
               10  SURNAME          PIC X(12).
               10  TOWN             PIC X(10).
           05  BALANCE              PIC S9(9)V99 COMP-3.
           05  CARD-COUNT           PIC 9.
           05  CARD OCCURS 0 TO 3 TIMES DEPENDING ON CARD-COUNT.
               10  LAST-DIGITS      PIC X(4).
               10  DAILY-LIMIT      PIC S9(5) COMP.
