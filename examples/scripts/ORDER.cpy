      * An order, with room for three lines. Unused lines are spaces.
       01  ORDER-RECORD.
           05  ORDER-NO            PIC 9(6).
           05  CUSTOMER            PIC X(10).
           05  PLACED-ON           PIC 9(8).
           05  ORDER-LINE          OCCURS 3 TIMES.
               10  ITEM-CODE       PIC X(4).
               10  QUANTITY        PIC 9(3).
               10  UNIT-PRICE      PIC 9(3)V99.
