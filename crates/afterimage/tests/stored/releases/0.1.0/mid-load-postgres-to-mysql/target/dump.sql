CREATE TABLE `afterimage_checkpoint` (
  `pipeline` varchar(64) NOT NULL,
  `entry` varchar(700) NOT NULL,
  `value` longtext NOT NULL,
  PRIMARY KEY (`pipeline`,`entry`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=@BINARY_COLLATION@ COMMENT='Made by the afterimage pipeline @NAME@';
INSERT INTO afterimage_checkpoint VALUES ('@NAME@', 'database.epoch', '1798277850855724');
INSERT INTO afterimage_checkpoint VALUES ('@NAME@', 'database.made ["","checking"]', '{"schema":"","table":"checking"}');
INSERT INTO afterimage_checkpoint VALUES ('@NAME@', 'database.made ["","savings"]', '{"schema":"","table":"savings"}');
INSERT INTO afterimage_checkpoint VALUES ('@NAME@', 'database.table ["","checking"]', '["","checking","public","checking"]');
INSERT INTO afterimage_checkpoint VALUES ('@NAME@', 'database.table ["","journal"]', '["","journal","public","journal"]');
INSERT INTO afterimage_checkpoint VALUES ('@NAME@', 'database.table ["","savings"]', '["","savings","public","savings"]');
INSERT INTO afterimage_checkpoint VALUES ('@NAME@', 'pipeline', '{"format":1,"id":"d9584cde-0dd7-4199-9499-d05973b3f8da","source":"database @SOURCE@ of PostgreSQL system @SYSTEM_IDENTIFIER@","target":""}');
INSERT INTO afterimage_checkpoint VALUES ('@NAME@', 'position', '{"lsn":@LSN@,"timeline":1}');
INSERT INTO afterimage_checkpoint VALUES ('@NAME@', 'run', '073f48ac-77a5-4409-a590-7cc7e72c1253');
INSERT INTO afterimage_checkpoint VALUES ('@NAME@', 'table/["public","checking"]', '{"schema":"public","table":"checking","oid":@CHECKING_OID@,"phase":{"following":{"snapshot":@LSN@}},"publication_entry":@CHECKING_PUBLICATION_OID@,"columns":[["id",[20,-1]],["cents",[20,-1]],["transfer",[20,-1]],["memo",[25,-1]]],"column_numbers":{"cents":2,"id":1,"memo":4,"transfer":3},"key":["id"],"key_is_enforced":true,"defined_at":"2026-12-26T09:37:31.091634201Z","seen":{"attributes":[{"number":1,"name":"id","ty":[20,-1],"is_required":true,"changed_by":@CREATING_XID@},{"number":2,"name":"cents","ty":[20,-1],"is_required":false,"changed_by":@CREATING_XID@},{"number":3,"name":"transfer","ty":[20,-1],"is_required":false,"changed_by":@CREATING_XID@},{"number":4,"name":"memo","ty":[25,-1],"is_required":false,"changed_by":@CREATING_XID@}],"last_number":4,"parts":{"@CHECKING_OID@":{"file":@CHECKING_OID@,"changed_by":@CREATING_XID@,"attached_by":0}}},"filled":[],"truncated_by":null,"is_stale":false,"gap":null}');
INSERT INTO afterimage_checkpoint VALUES ('@NAME@', 'table/["public","journal"]', '{"schema":"public","table":"journal","oid":@JOURNAL_OID@,"phase":"loading","publication_entry":@JOURNAL_PUBLICATION_OID@,"columns":[["transfer",[20,-1]],["cents",[20,-1]],["note",[25,-1]]],"column_numbers":{"cents":2,"note":3,"transfer":1},"key":[],"key_is_enforced":false,"defined_at":"2026-12-26T09:37:31.100519761Z","seen":{"attributes":[{"number":1,"name":"transfer","ty":[20,-1],"is_required":false,"changed_by":@CREATING_XID@},{"number":2,"name":"cents","ty":[20,-1],"is_required":false,"changed_by":@CREATING_XID@},{"number":3,"name":"note","ty":[25,-1],"is_required":false,"changed_by":@CREATING_XID@}],"last_number":3,"parts":{"@JOURNAL_OID@":{"file":@JOURNAL_OID@,"changed_by":@CREATING_XID@,"attached_by":0}}},"filled":[],"truncated_by":null,"is_stale":false,"gap":null}');
INSERT INTO afterimage_checkpoint VALUES ('@NAME@', 'table/["public","savings"]', '{"schema":"public","table":"savings","oid":@SAVINGS_OID@,"phase":"waiting","publication_entry":@SAVINGS_PUBLICATION_OID@,"columns":[["id",[20,-1]],["cents",[20,-1]],["transfer",[20,-1]],["memo",[25,-1]]],"column_numbers":{"cents":2,"id":1,"memo":4,"transfer":3},"key":["id"],"key_is_enforced":true,"defined_at":"2026-12-26T09:37:30.946053311Z","seen":{"attributes":[{"number":1,"name":"id","ty":[20,-1],"is_required":true,"changed_by":@CREATING_XID@},{"number":2,"name":"cents","ty":[20,-1],"is_required":false,"changed_by":@CREATING_XID@},{"number":3,"name":"transfer","ty":[20,-1],"is_required":false,"changed_by":@CREATING_XID@},{"number":4,"name":"memo","ty":[25,-1],"is_required":false,"changed_by":@CREATING_XID@}],"last_number":4,"parts":{"@SAVINGS_OID@":{"file":@SAVINGS_OID@,"changed_by":@CREATING_XID@,"attached_by":0}}},"filled":[],"truncated_by":null,"is_stale":false,"gap":null}');
CREATE TABLE `checking` (
  `id` bigint(20) NOT NULL,
  `cents` bigint(20) DEFAULT NULL,
  `transfer` bigint(20) DEFAULT NULL,
  `memo` longtext DEFAULT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=@BINARY_COLLATION@ COMMENT='Made by the afterimage pipeline @NAME@';
INSERT INTO checking VALUES ('0', '12499580', '8', 'mmmmmmmm');
INSERT INTO checking VALUES ('1', '12499584', '7', 'mmmmmmm');
CREATE TABLE `journal` (
  `transfer` bigint(20) DEFAULT NULL,
  `cents` bigint(20) DEFAULT NULL,
  `note` longtext DEFAULT NULL,
  `rowid` bigint(20) NOT NULL AUTO_INCREMENT,
  KEY `rowid` (`rowid`)
) ENGINE=InnoDB AUTO_INCREMENT=7 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO journal VALUES ('1', '101', '@X_TIMES_200000@', '1');
INSERT INTO journal VALUES ('2', '102', '@X_TIMES_200000@', '2');
INSERT INTO journal VALUES ('3', '103', '@X_TIMES_200000@', '3');
INSERT INTO journal VALUES ('4', '104', '@X_TIMES_200000@', '4');
INSERT INTO journal VALUES ('5', '105', '@X_TIMES_200000@', '5');
INSERT INTO journal VALUES ('6', '106', '@X_TIMES_200000@', '6');
CREATE TABLE `savings` (
  `id` bigint(20) NOT NULL,
  `cents` bigint(20) DEFAULT NULL,
  `transfer` bigint(20) DEFAULT NULL,
  `memo` longtext DEFAULT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=@BINARY_COLLATION@ COMMENT='Made by the afterimage pipeline @NAME@';
