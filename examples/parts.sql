CREATE TABLE "DEPOT"."PART" (
    "PART_NO" varchar(8) PRIMARY KEY,
    "NAME" varchar(40),
    "PRICE" numeric(9, 2),
    "ON_HAND" integer
);

CREATE TABLE "DEPOT"."SHIPMENT" (
    "SHIPMENT_NO" integer PRIMARY KEY,
    "PART_NO" varchar(8),
    "QUANTITY" integer,
    "SHIPPED" date
);
