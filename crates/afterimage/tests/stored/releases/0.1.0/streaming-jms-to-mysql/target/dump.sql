CREATE TABLE `afterimage_checkpoint` (
  `pipeline` varchar(64) NOT NULL,
  `entry` varchar(700) NOT NULL,
  `value` longtext NOT NULL,
  PRIMARY KEY (`pipeline`,`entry`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=@BINARY_COLLATION@ COMMENT='Made by the afterimage pipeline @NAME@';
INSERT INTO afterimage_checkpoint VALUES ('@NAME@', 'database.epoch', '1798276736648434');
INSERT INTO afterimage_checkpoint VALUES ('@NAME@', 'database.made ["","checking"]', '{"schema":"","table":"checking"}');
INSERT INTO afterimage_checkpoint VALUES ('@NAME@', 'database.made ["","savings"]', '{"schema":"","table":"savings"}');
INSERT INTO afterimage_checkpoint VALUES ('@NAME@', 'database.table ["","checking"]', '["","checking","","checking"]');
INSERT INTO afterimage_checkpoint VALUES ('@NAME@', 'database.table ["","journal"]', '["","journal","","journal"]');
INSERT INTO afterimage_checkpoint VALUES ('@NAME@', 'database.table ["","savings"]', '["","savings","","savings"]');
INSERT INTO afterimage_checkpoint VALUES ('@NAME@', 'joined/queue/@SOURCE@', 'true');
INSERT INTO afterimage_checkpoint VALUES ('@NAME@', 'passed_over/["","unselected"]', '["","unselected"]');
INSERT INTO afterimage_checkpoint VALUES ('@NAME@', 'pipeline', '{"format":1,"id":"6a739c39-cd86-49a7-aac9-e03e019ec74d","source":"jms:queue/@SOURCE@","target":""}');
INSERT INTO afterimage_checkpoint VALUES ('@NAME@', 'received/1', '[1,"@MESSAGE_ID_1@"]');
INSERT INTO afterimage_checkpoint VALUES ('@NAME@', 'received/2', '[2,"@MESSAGE_ID_2@"]');
INSERT INTO afterimage_checkpoint VALUES ('@NAME@', 'run', '80e8eab7-73c0-40e2-b4e6-fcf0b5dc45bd');
CREATE TABLE `checking` (
  `id` bigint(20) NOT NULL,
  `cents` bigint(20) DEFAULT NULL,
  `transfer` bigint(20) DEFAULT NULL,
  `memo` longtext DEFAULT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=@BINARY_COLLATION@ COMMENT='Made by the afterimage pipeline @NAME@';
INSERT INTO checking VALUES ('0', '12499898', '2', 'mm');
INSERT INTO checking VALUES ('1', '12499899', '1', 'm');
CREATE TABLE `journal` (
  `transfer` bigint(20) DEFAULT NULL,
  `cents` bigint(20) DEFAULT NULL,
  `note` longtext DEFAULT NULL,
  `rowid` bigint(20) NOT NULL AUTO_INCREMENT,
  KEY `rowid` (`rowid`)
) ENGINE=InnoDB AUTO_INCREMENT=3 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO journal VALUES ('1', '101', NULL, '1');
INSERT INTO journal VALUES ('2', '102', NULL, '2');
CREATE TABLE `savings` (
  `id` bigint(20) NOT NULL,
  `cents` bigint(20) DEFAULT NULL,
  `transfer` bigint(20) DEFAULT NULL,
  `memo` longtext DEFAULT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=@BINARY_COLLATION@ COMMENT='Made by the afterimage pipeline @NAME@';
INSERT INTO savings VALUES ('0', '12500203', '2', 'mm');
INSERT INTO savings VALUES ('1', '12500000', '0', '');
