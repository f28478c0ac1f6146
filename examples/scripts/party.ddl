CREATE TABLE party (code varchar(12) PRIMARY KEY, name varchar(60), country char(2));
